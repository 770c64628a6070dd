"""Finding secrets in files, archives and git repositories, and keeping them out of a copy."""
