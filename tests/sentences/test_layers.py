from testbench.sentences import layers


def test_an_unresolved_layer_gives_the_other_methods_slope_and_the_time_scale():
    sentence = layers.unresolved_layer(7, 1.004, 2.5e-5)
    assert "order 7 has a slope of 1.00" in sentence
    assert "2.5e-05" in sentence
