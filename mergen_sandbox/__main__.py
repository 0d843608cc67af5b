from mergen_sandbox.cli.main import main

main(prog_name="mergen-sandbox")
