package conf

// KeepFixed gives c the values that running has for the settings which change
// only at a restart, and returns the keys where they differed.
func (c *Config) KeepFixed(running *Config) (keys []string) {
	keep(&keys, "data_dir", &c.DataDir, running.DataDir)
	keep(&keys, "server_id", &c.ServerID, running.ServerID)
	keep(&keys, "log", &c.Log, running.Log)
	keep(&keys, "server.listen", &c.Server.Listen, running.Server.Listen)
	keep(&keys, "http.listen", &c.HTTP.Listen, running.HTTP.Listen)
	if (c.Archive == nil) != (running.Archive == nil) || c.Archive != nil && *c.Archive != *running.Archive {
		keep(&keys, "archive", &c.Archive, running.Archive)
	}
	return keys
}

func keep[T comparable](keys *[]string, key string, value *T, running T) {
	if *value != running {
		*keys, *value = append(*keys, key), running
	}
}
