from support.crashes import needs_forking, run_trial


@needs_forking
def test_40_kills_lose_no_edit_that_was_shown_and_leave_none_half_made(tmp_path):
    tally = run_trial("windows", tmp_path, kills=40, seed=0)
    assert sum(tally.values()) == 40
    assert {place.partition(",")[0] for place in tally} >= {"open", "draw", "add"}
