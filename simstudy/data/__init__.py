"""Reading score files and LeQua folders."""
