from testbench.sentences import fields, regions


def test_a_region_is_given_as_a_part_of_the_box():
    assert regions.covered(3, 0.75, 2, from_cells=True) == (
        "The cells cover an area of 3, which is 75.0% of the box."
    )


def test_walls_of_several_kinds():
    place = regions.several_walls(
        (regions.flat_wall("x = 1", is_face=True), regions.wall_of_hole("x = 0, y = 0"))
    )
    assert fields.order_lost("space", place) == (
        "The order is lost in space, at the face x = 1 and the inner wall of the hole at "
        "(x = 0, y = 0)."
    )


def test_a_claim_beyond_the_cells():
    assert regions.cells_limit_order(2, 3, "L2", 3.987) == (
        "Quadratic cells allow no order above 3 in L2. At the nodes alone, the last slope is 3.99."
    )


def test_what_readings_share_is_said_once():
    readings = ["Of u at t = 0.5. Nodal.", "Of v. Nodal."]
    assert fields.each_sentence_once(readings) == "Of u at t = 0.5. Nodal. Of v."
