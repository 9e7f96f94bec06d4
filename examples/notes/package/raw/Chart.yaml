apiVersion: v2
name: notes
version: 1.0.0
appVersion: "17"
description: A small database with a generated password
