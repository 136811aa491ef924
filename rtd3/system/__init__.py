"""Files, imports, output and signals: what any command needs of the machine."""
