from support.crashes import needs_forking, run_trial


@needs_forking
def test_20_kills_change_neither_the_weights_nor_the_charts(tmp_path):
    tally = run_trial("workers", tmp_path, kills=20, seed=0)
    assert tally.pop("(left half a file)") >= 2 and sum(tally.values()) == 20
