"""The detection engine. `find.find_rims` runs it on a table, `detector.Detector` on a stream."""
