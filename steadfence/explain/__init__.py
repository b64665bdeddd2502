"""Why a visit began and ended when it did."""
