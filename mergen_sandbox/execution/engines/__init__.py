"""The container engines. Each turns one Spec into its own terms, and every failure into an EngineError."""
