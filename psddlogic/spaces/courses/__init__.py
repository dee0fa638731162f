"""Enrolments: a catalogue of courses, and students' records as a row for each student and term."""
