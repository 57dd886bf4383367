"""`tri govern`: nothing is built before an auditor and a security reviewer have signed for it."""
