"""What a harness sees. Standard library only: a sandbox and an export both run these files."""
