"""The models on disk: how they follow the ledger, and how they score."""
