"""Problems and solvers that the testbench was not built on, with answers found without it."""
