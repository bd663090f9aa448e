"""What it takes to drive each library. A library is imported only in the process that runs it."""
