"""Takes measurements: one load generator, one footage maker, one timer, one memory reader."""
