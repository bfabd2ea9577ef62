"""The table in the browser, and the review page that shares its drawing."""
