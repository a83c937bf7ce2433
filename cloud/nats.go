package cloud

// NATS says how to reach an external JetStream. docs/jetstream.md tells how to set one up.
type NATS struct {
	// URLs lists the servers, with commas between. Each may hold a user and password, or a token.
	URLs string
	// CredsFile holds a user's JWT and seed, and NKeyFile a seed alone.
	CredsFile, NKeyFile string
	// CAFile holds the authorities to trust, in place of the system's. CertFile and KeyFile are the client's own.
	CAFile, CertFile, KeyFile string
	// MonitorURLs lists the servers' monitoring ports, which tell whether they sync each write.
	MonitorURLs string
}
