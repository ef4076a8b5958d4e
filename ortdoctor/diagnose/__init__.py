"""From a snapshot to a report. Nothing here touches a file, a process or the clock."""
