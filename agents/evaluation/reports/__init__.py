"""A study's document as a terminal table, as CSV and as a web page. Names stay text in each."""
