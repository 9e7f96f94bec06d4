name: notes
version: 1.0.0
appVersion: "17"
briefDescription: A small database with a generated password
