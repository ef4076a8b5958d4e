class InputError(Exception):
    """Bad usage, or input that cannot be read. The message names the cause."""

    exit_code = 2


OWN_FAILURE = "ortdoctor itself failed"


def own_failure(error: BaseException) -> str:
    """One line that is enough for a bug report, in place of a traceback."""
    frame = error.__traceback__
    while frame and frame.tb_next:
        frame = frame.tb_next
    where = f" in {frame.tb_frame.f_globals.get('__name__')}:{frame.tb_lineno}" if frame else ""
    return f"{OWN_FAILURE}{where}: {type(error).__name__}: {error}"
