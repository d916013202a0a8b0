"""One thin module a command. Each imports its machinery when called, so that `--help` stays quick."""
