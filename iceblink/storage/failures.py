"""The failure of the archive itself, as opposed to that of a provider, a file or a model."""

from iceblink.errors import IceblinkError


class ArchiveError(IceblinkError):
    """The database or the file store is down or full. The step is undone and can be run again."""
