"""From a launch's counts to its floors, advice and a printed report."""
