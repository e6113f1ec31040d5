"""Takes snapshots of folders: chooses their files, lists them by content, and reads them from archives."""
