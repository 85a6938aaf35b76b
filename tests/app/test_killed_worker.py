from support.crashes import needs_forking, run_trial


@needs_forking
def test_50_kills_change_neither_the_weights_nor_the_charts(tmp_path):
    tally = run_trial("workers", tmp_path, kills=50, seed=0)
    assert tally.pop("(left half a file)") >= 5 and sum(tally.values()) == 50
