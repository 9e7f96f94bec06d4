name: postbox
version: 1.0.0
briefDescription: Keeps mailboxes
