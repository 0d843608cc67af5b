"""Structured logs. Events carry counts, hashes, timings and outcomes: never text from data or scripts."""

import logging
import sys

import structlog

_LOGGER = logging.getLogger("mergen_sandbox")
_LOGGER.addHandler(logging.NullHandler())

# Routed through `logging`, so a program that imports us hears nothing until it adds a handler.
log: structlog.stdlib.BoundLogger = structlog.wrap_logger(
    _LOGGER,
    wrapper_class=structlog.stdlib.BoundLogger,
    processors=[
        structlog.stdlib.filter_by_level,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
    ],
)


def log_to_stderr(*, as_json: bool) -> None:
    renderer = structlog.processors.JSONRenderer() if as_json else structlog.dev.ConsoleRenderer(colors=False)
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer))
    _LOGGER.handlers = [handler]
    _LOGGER.setLevel(logging.INFO)
