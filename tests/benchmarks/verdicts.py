"""How every benchmark prints a figure beside its target."""


def judge(what, figure, least=None, most=None):
    met = figure >= least if most is None else figure <= most
    target = f"at least {least}" if most is None else f"at most {most}"
    print(f"    {what:<56}{figure:6.2f}   {target:<14}{'met' if met else 'MISSED'}", flush=True)
