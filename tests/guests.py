"""A guest without a browser, who sends the guests' app the messages that a phone would."""

import json
import secrets
from urllib.request import ProxyHandler, build_opener

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.sync.client import connect

fetch = build_opener(ProxyHandler({})).open


class Guest:
    def __init__(self, link, *, cookie=None, page=""):
        self.link, self.page = link, page
        if cookie is None:
            with fetch(link) as response:
                cookie = response.headers["Set-Cookie"].partition(";")[0]
        self.cookie = cookie
        self.states, self.elements, self.received = {}, {}, b""

    def __enter__(self):
        address = self.link.replace("http", "ws", 1) + "_stcore/stream"
        self.connection = connect(address, additional_headers={"Cookie": self.cookie}, proxy=None)
        self.socket = self.connection.__enter__()
        self.rerun()
        return self

    def __exit__(self, *error):
        self.connection.__exit__(*error)

    def rerun(self, *states, fragment=""):
        """Send these widgets' states with all earlier ones, and wait for the run to finish."""
        self.states |= {state.id: state for state in states if not state.trigger_value}
        message = BackMsg()
        message.rerun_script.page_name, message.rerun_script.fragment_id = self.page, fragment
        triggers = [state for state in states if state.trigger_value]
        message.rerun_script.widget_states.widgets.extend([*self.states.values(), *triggers])
        self.socket.send(message.SerializeToString())
        if not fragment:
            self.elements = {}
        while True:
            self.received += (raw := self.socket.recv(timeout=60))
            answer = ForwardMsg.FromString(raw)
            if answer.WhichOneof("type") == "script_finished":
                return
            if kind := answer.delta.new_element.WhichOneof("type"):
                assert kind != "exception"
                element = getattr(answer.delta.new_element, kind)
                name = getattr(element, "component_name", kind)
                self.elements[name] = element, answer.delta.fragment_id

    def data(self, component):
        return json.loads(self.elements[component][0].json)

    def open(self, part):
        state = WidgetState(id=self.elements["button_group"][0].id)
        state.string_array_value.data.append(part)
        self.rerun(state)

    def move(self, **values):
        data = self.data("sliders")
        values = {slider["name"]: slider["value"] for slider in data["sliders"]} | values
        self._report("sliders", "move", {"scope": data["scope"], "values": values})

    def vote(self, side):
        self._report("choices", "choice", {"scope": self.data("choices")["scope"], "value": side})

    def propose(self, name):
        (field, fragment), (send, _) = self.elements["text_input"], self.elements["button"]
        states = WidgetState(id=field.id, string_value=name), WidgetState(id=send.id, trigger_value=True)
        self.rerun(*states, fragment=fragment)

    def _report(self, component, name, value):
        element, fragment = self.elements[component]
        state = json.dumps({name: value | {"id": secrets.token_hex(4)}})
        self.rerun(WidgetState(id=element.id, json_value=state), fragment=fragment)
