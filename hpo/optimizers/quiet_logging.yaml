# A logging configuration that changes nothing. pyswarms reads it in place of its own.
version: 1
incremental: true
