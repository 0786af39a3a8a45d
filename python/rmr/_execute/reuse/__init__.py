"""`reuse=`: tells whether an output holds the result of just this job."""
