package flow

import "maps"

// Reply sends each row to the gateway that its column gateway names, which publishes it on its own broker. The sink is
// an MQTT table. Rows wait in the cloud for a gateway that is offline, and those that name none are left out.
func (s Stream[T]) Reply(sink Table) {
	options := map[string]string{"gateway.column": "gateway"}
	maps.Copy(options, sink.Options)
	sink.Options = options
	for _, it := range s.shown {
		if it.Name == options["gateway.column"] {
			s.name = s.job.view("reply", "SELECT * FROM "+s.name+"\nWHERE "+it.value+" IS NOT NULL")
		}
	}
	s.Into(sink)
}
