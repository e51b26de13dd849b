"""Input past these is refused. docs/team.md gives the main ones."""

MIB = 1 << 20
GIB = 1 << 30

UPLOAD_BYTES = 1 * GIB
UPLOAD_PAUSE_S = 60.0
UPLOAD_S = 3600.0
COMMITS_BYTES = 32 * MIB
PASTE_BYTES = 2 * MIB  # of text that any visitor may have answered
PASTE_SETUPS = 200  # each is matched to the catalog and predicted on its own
PASTE_LOADS = 200
PASTE_KERNELS = 5_000
UNPACKED_BYTES = 8 * GIB
ARCHIVE_MEMBERS = 100_000
ARCHIVE_DEPTH = 3
PIPED_ZIP_BYTES = 256 * MIB
DOCUMENT_BYTES = 64 * MIB
LINE_BYTES = 16 * MIB
JSON_DEPTH = 64
