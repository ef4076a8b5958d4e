"""The builders of fixes, each followed by the spelling that a report gives it."""

from ortdoctor.diagnose.rules.common import installer, shell
from ortdoctor.diagnose.spelling import spelt


def _spelling(build):
    def built(snapshot, *arguments, **options):
        fix = build(snapshot, *arguments, **options)
        return fix and spelt(snapshot, fix)

    return built


command_fix = _spelling(shell.command_fix)
drop_entry_fix = _spelling(shell.drop_entry_fix)
file_fix = _spelling(shell.file_fix)
library_path_fix = _spelling(shell.library_path_fix)
variable_fix = _spelling(shell.variable_fix)
install_fix = _spelling(installer.install_fix)
replace_ort_fix = _spelling(installer.replace_ort_fix)
