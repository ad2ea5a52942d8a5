"""Find how many labelled items a quantifier needs: ``python -m simstudy.plan --help``."""

if __name__ == "__main__":
    from simstudy._cli import plan_command, shell

    shell.run(plan_command.main)
