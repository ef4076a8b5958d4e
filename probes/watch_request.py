"""What the doctor asks of the watcher. It writes its own values in place of these."""

PRELOADS: "tuple[str, ...]" = ()  # the modules that --preload names
KEEPS_EVERY_FEED = False  # so that the one on which the program crashes is known
OPTIONS: "dict[str, object]" = {}  # for every session, in a trial of ORT's settings
