"""Input past these is refused. docs/team.md lists them."""

MIB = 1 << 20
GIB = 1 << 30

UPLOAD_BYTES = 1 * GIB
PASTE_BYTES = 2 * MIB  # of text that any visitor may have answered
UNPACKED_BYTES = 8 * GIB
ARCHIVE_MEMBERS = 100_000
ARCHIVE_DEPTH = 3
PIPED_ZIP_BYTES = 256 * MIB
DOCUMENT_BYTES = 64 * MIB
LINE_BYTES = 16 * MIB
JSON_DEPTH = 64
