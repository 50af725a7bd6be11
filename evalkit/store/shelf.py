"""Many run folders at once, on any file system, and the folders that stand inside one."""

from evalkit.secrets import Secrets
from evalkit.store.folder import RunFolder


def target_folder(run: RunFolder, secrets: Secrets | None = None) -> RunFolder:
    """Where a run keeps its second comparison, of the candidate with the target."""
    return RunFolder(run.path / "target", secrets or run.secrets)
