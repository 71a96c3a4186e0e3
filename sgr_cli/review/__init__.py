"""The web page of `sgr review`, on which a person gives verdicts on suspect labels.

server.py     the Flask app, which checks each request and passes it to the session
session.py    the state of a review: it saves and undoes verdicts, and ranks the samples anew
queues.py     which sample comes next
cards.py      the JSON that describes one sample, with its candidate labels
progress.py   the JSON of the counts and the measured noise rate
page/         the HTML, CSS and JavaScript, starting at review.js
"""
