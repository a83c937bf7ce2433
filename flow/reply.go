package flow

import "maps"

// Reply sends each row to the gateway that its column gateway names, which writes it to an MQTT or webhook table.
// Rows wait in the cloud for a gateway that is offline. Those of no gateway, such as a parent twin's, are filtered out.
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
