"""What is kept on disk: the ledger, the models derived from it, and the quarantine."""
