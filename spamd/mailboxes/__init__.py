"""Reading mail from folders, files and IMAP."""
