"""Starting and debugging a Windows process."""
