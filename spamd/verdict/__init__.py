"""From scores and evidence to what happens to the mail."""
