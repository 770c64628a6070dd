"""What can be quoted: plain text, documents, and the members of archives and mail."""
