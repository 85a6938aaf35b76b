"""How every benchmark prints a figure, beside its target if it has one."""


def judge(what, figure, least=None, most=None):
    verdict = ""
    if least is not None or most is not None:
        met = figure >= least if most is None else figure <= most
        target = f"at least {least}" if most is None else f"at most {most}"
        verdict = f"   {target:<14}{'met' if met else 'MISSED'}"
    print(f"    {what:<56}{figure:8.2f}{verdict}", flush=True)
