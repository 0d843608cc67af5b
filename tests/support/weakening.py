from mergen_sandbox.execution import probes


def weakener(monkeypatch, module, name):
    """Gives a function that has a change made to whatever `module.name` returns from then on."""

    def install(change):
        original = getattr(module, name)

        def weakened(*arguments):
            config = original(*arguments)
            change(config)
            return config

        monkeypatch.setattr(module, name, weakened)

    return install


def failed(sandbox, probe):
    return [check.name for check in probes.measure_isolation(sandbox, probe) if not check.passed]
