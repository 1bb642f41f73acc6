# For making a sample of the store's format: see docs/store.md.
workers: 1
listen: {smtp: "inet:127.0.0.1:17025"}
actions: {quarantine: 500}
proxy: {relay: "inet:127.0.0.1:17026"}
