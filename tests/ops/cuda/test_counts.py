"""`python -m benchmarks.kernels`, which counts what the kernels do."""

import json

import numpy as np

from benchmarks import kernels
from glocal_jax.graphs import Edges

ASSEMBLY = """
.L_x_0:
        /*0000*/   LDG.E R1, [R2.64] ;
.L_x_1:
        /*0010*/   LDG.E.128 R4, [R2.64] ;
        /*0020*/   LDG.E.128 R8, [R2.64] ;
        /*0030*/   @P0 LDG.E.128 R12, [R2.64] ;
        /*0040*/   @P0 LDG.E.128 R16, [R2.64] ;
        /*0050*/   @P1 BRA `(.L_x_2) ;
        /*0060*/   @P2 BRA `(.L_x_1) ;
.L_x_2:
        /*0070*/   @P3 BRA `(.L_x_2) ;
        /*0080*/   BRA `(.L_x_0) ;
"""


def test_instructions_are_those_of_the_inner_loop_that_loads_rows():
    assert kernels.round_instructions(ASSEMBLY) == 6


def test_the_recorded_counts_meet_their_targets_and_a_worse_one_is_named():
    results = json.loads(kernels.RECORDED.read_bytes())
    assert list(kernels.misses(results)) == []
    results["now"]["attention 8 x 16, dropout"]["registers"] = 65
    results["now"]["attention 4 x 16"][f"{kernels.USEFUL}, small graphs"] = 0.1
    assert len(list(kernels.misses(results))) == 2


def test_no_warp_runs_long_on_a_node_with_all_the_edges(emulated_gpu, builds):
    """One warp alone would need 5,000 rounds."""
    edges = Edges(np.zeros(20_000, int), np.ones(20_000, int), 2)
    useful, longest = kernels.emulated_rounds(kernels.SHAPES["sum of 128"], edges, builds)
    assert 8 < longest <= 32 and 0.7 < useful < 0.9
