package doctor

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Mosquitto reads a configuration for what can't be tried without restarting the broker.
func Mosquitto(path string) []Finding {
	f, settings := &findings{area: "broker"}, map[string]string{}
	if err := readMosquitto(path, true, func(name, value string) { settings[name] = value }); err != nil {
		f.add(Warning, "Mosquitto's configuration can't be read: %v; check by hand that it has persistence true", err)
		return f.all
	}
	interval, err := strconv.Atoi(settings["autosave_interval"])
	if err != nil {
		interval = 1800
	}
	switch {
	case !isOn(settings["persistence"]):
		f.add(Failure, "%s: Mosquitto forgets what it has queued when it restarts; set persistence true", path)
	case interval == 0 || interval > 300 && !isOn(settings["autosave_on_changes"]):
		f.add(Warning, "%s: a power cut takes Mosquitto back to its last save, which may be long ago; set autosave_interval 60", path)
	default:
		f.add(Fine, "%s: Mosquitto saves what it has queued", path)
	}
	if life := settings["persistent_client_expiration"]; life != "" {
		f.add(Warning, "%s: Mosquitto drops the gateway's queue after %s away; remove persistent_client_expiration, unless that is long enough", path, life)
	}
	if limit := settings["max_queued_bytes"]; limit != "" && limit != "0" {
		f.add(Warning, "%s: Mosquitto silently drops messages once %s bytes are queued; remove max_queued_bytes, unless that is enough", path, limit)
	}
	return f.all
}

// takesUserForClientID reports whether a configuration gives all connections of a user one session, on any listener.
func takesUserForClientID(path string) (does bool, err error) {
	if path == "" {
		return false, nil
	}
	err = readMosquitto(path, true, func(name, value string) {
		does = does || name == "use_username_as_clientid" && isOn(value)
	})
	return does, err
}

func isOn(value string) bool { return value == "true" || value == "1" }

// readMosquitto takes a setting's first word, and follows include_dir only in the main file, as Mosquitto does.
func readMosquitto(path string, main bool, set func(name, value string)) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(text)) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		if set(words[0], words[1]); words[0] != "include_dir" || !main {
			continue
		}
		dir := strings.Join(words[1:], " ")
		included, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, file := range included {
			if filepath.Ext(file.Name()) != ".conf" {
				continue
			}
			if err := readMosquitto(filepath.Join(dir, file.Name()), false, set); err != nil {
				return err
			}
		}
	}
	return nil
}
