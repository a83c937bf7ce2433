// Package docs runs the examples in docs/ through the blinklist program, and follows the pages' links.
package docs
