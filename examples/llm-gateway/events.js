/** The JSON of each server-sent event in a response, as it comes. */
export async function* eventsOf(response) {
  let rest = '';
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + text).split('\n');
    rest = lines.pop();
    for (const line of lines) if (line.startsWith('data: {')) yield JSON.parse(line.slice('data: '.length));
  }
}

export const eventText = (data) => `data: ${JSON.stringify(data)}\n\n`;
