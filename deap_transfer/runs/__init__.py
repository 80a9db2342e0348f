"""One way to run any problem: a job, the folder that holds it, and what a problem adds to both."""
