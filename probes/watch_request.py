"""What the doctor asks the watcher to look for. It writes its own values in place of these."""

PRELOADS: "tuple[str, ...]" = ()  # the modules that --preload names
